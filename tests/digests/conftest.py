from tests.logs.postgres import postgres, postgres_server  # noqa: F401
from tests.night.calling import call  # noqa: F401
from tests.s3 import bucket, s3_server  # noqa: F401
from tests.site import made_site, site  # noqa: F401
