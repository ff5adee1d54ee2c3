# HGCLR's paper did not use this set.
dataset: reuters21578
preset: full
