"""Airflow's encoding of timetables, which a timetable needs if it wraps another."""

from typing import Any

from airflow.serialization.decoders import decode_timetable
from airflow.serialization.encoders import coerce_to_core_timetable, encode_timetable
from airflow.timetables.base import Timetable


def encode(timetable: Timetable) -> dict[str, Any]:
    return encode_timetable(timetable)


def decode(data: dict[str, Any]) -> Timetable:
    return decode_timetable(data)


def core_timetable(timetable: Any) -> Timetable:
    """Return the scheduler's form of a DAG's timetable. The Task SDK's form cannot compute dates."""
    core: Timetable = coerce_to_core_timetable(timetable)
    return core
