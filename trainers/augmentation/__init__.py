"""Two augmented views of each text, made with nlpaug."""

from contrasort.trainers.augmentation.views import AUGMENTERS, check_augmenter, make_views

__all__ = ["AUGMENTERS", "check_augmenter", "make_views"]
