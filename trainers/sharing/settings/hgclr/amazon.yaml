# HGCLR's paper did not use this set.
dataset: amazon
preset: full
