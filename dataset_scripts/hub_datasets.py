"""Published builder scripts import this from here."""

from contrasort.files.hub_datasets import load_hub_dataset as load_hub_dataset
