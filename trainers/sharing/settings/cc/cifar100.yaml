# The settings of Contrastive Clustering's paper for this set.
dataset: cifar100
preset: paper
clusters: 20
jitter_strength: 0.5
blur_probability: 0
