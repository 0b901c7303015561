"""Profiles are read back as they were kept, in today's compression and in the earlier one."""

import zlib

from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.profiles import ColumnProfile, Profile, Profiles
from tests.library.workspace import day

PROFILE = Profile(day(1), 5, {"name": ColumnProfile("text", 0, names={"1": "ann"})}, sketch=bytes(range(256)))


def test_both_compressions_are_read(shop):
    database = Database(shop.project.settings)
    (key,) = Profiles(database).keep([PROFILE])
    database.add_missing(
        schema.profiles, [{"digest": "old", "body": zlib.compress(codec.dump(PROFILE).encode(), 1)}]
    )
    assert Profiles(database).get([key, "old"]) == [PROFILE, PROFILE]


def test_a_profile_exists_while_it_waits_in_the_buffer(shop):
    database = Database(shop.project.settings)
    profiles = Profiles(database)
    with database.buffer.batching():
        (key,) = profiles.keep([PROFILE])
        assert profiles.existing(["other", key]) == [key]
