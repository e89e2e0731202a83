"""Pretrained Transformers models as descriptors. They need the optional `neural` extra."""
