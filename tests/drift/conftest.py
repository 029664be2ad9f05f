from tests.night.calling import call  # noqa: F401
from tests.site import made_site, site  # noqa: F401
