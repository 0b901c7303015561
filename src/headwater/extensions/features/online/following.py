"""Updates the online store after each release. Every run imports this, so it loads little until there is a view."""

from contextlib import closing
from dataclasses import replace

from headwater.lake.drafts import Published
from headwater.lake.store import Lake
from headwater.maintenance.erasure import ONLINE_STORE
from headwater.project.extension_points import Follower
from headwater.project.settings import Settings
from headwater.state.followers import Lag


def is_needed(settings: Settings, lake: Lake) -> bool:
    """Return whether there is a store to update: a view is published, or a store may exist and need emptying."""
    latest = Published(lake)
    may_exist = settings.online or settings.online_folder.exists()
    return bool(latest.release and (may_exist or any(head.features for head in latest.heads.values())))


def advance(settings: Settings, lake: Lake, lag: Lag) -> None:
    """Bring the store up to the latest release. The store records its own position, so `lag` is not used."""
    if not is_needed(settings, lake):
        return
    from headwater.extensions.features.online.fresh.refreshing import Refresher
    from headwater.extensions.features.online.manifest import LakePosition
    from headwater.extensions.features.online.stores import open_store
    from headwater.extensions.features.online.stores.base import OnlineStore
    from headwater.extensions.features.online.syncing import read_manifest, sync

    def move(store: OnlineStore) -> None:
        with closing(Refresher(settings, lake)) as refresher:
            sync(store, lake, settings.timezone, refresher)

    if settings.online and settings.online_folder.exists():
        # What was stored before the project moved to Redis need not be kept up, but must not outlast an erasure or a tag.
        with closing(open_store(replace(settings, online=""), lake.database)) as earlier:
            if stored := read_manifest(earlier):
                then, now = stored[1].position, LakePosition.of_lake(lake.database)
                if (then.erasures, then.tags) != (now.erasures, now.tags) or not stored[1].scrubbed:
                    move(earlier)
    with closing(open_store(settings, lake.database)) as store:
        move(store)


ONLINE = Follower(ONLINE_STORE, advance)
