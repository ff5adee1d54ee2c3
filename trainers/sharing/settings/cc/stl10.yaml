# The settings of Contrastive Clustering's paper for this set.
dataset: stl10
preset: paper
clusters: 10
jitter_strength: 1
blur_probability: 0
