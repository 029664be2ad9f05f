"""Frozen, validated settings that reject unknown keys."""

from recdq.settings.dataset import Settings
from recdq.settings.load import load_datasets, load_settings

__all__ = ["Settings", "load_datasets", "load_settings"]
