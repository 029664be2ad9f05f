"""Writing the list of forgotten users, and binding a dataset to its key."""

from recdq.storage.privacy import Privacy, given_key, key_check, keyed_hashes, users_key
from recdq.store.folder import DatasetStore


def bind_key(store: DatasetStore) -> str:
    """The key in the environment. The dataset holds every later caller to the same one."""
    key = users_key(store.privacy(), store.name)

    def bind(privacy: Privacy) -> None:
        privacy.key_check = key_check(users_key(privacy, store.name))

    if store.privacy().key_check is None:
        store.change_privacy(bind)
    return key


def needs_key(store: DatasetStore) -> bool:
    """Only a list that already has a key of its own can do without the user's."""
    privacy = store.privacy()
    return bool(given_key() or privacy.key_check or not privacy.own_key)


def add_forgotten(store: DatasetStore, ids: list[str]) -> tuple[Privacy, Privacy, str | None]:
    """Keep these users out from now on. Returns the list before and after, and the user's key."""
    key, lists = bind_key(store) if needs_key(store) else None, list[Privacy]()

    def add(privacy: Privacy) -> None:
        lists.extend((privacy.model_copy(), privacy))
        privacy.forgotten = sorted(
            {*privacy.forgotten, *keyed_hashes(ids, privacy.own_key or str(key))}
        )
        privacy.erasures += 1

    store.change_privacy(add)
    return lists[0], lists[1], key
