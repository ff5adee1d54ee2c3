# The settings of Contrastive Clustering's paper for this set.
dataset: imagenet-dogs
preset: paper
clusters: 15
jitter_strength: 1
blur_probability: 0.5
