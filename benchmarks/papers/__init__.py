"""The experiments of the three papers: their ablations, and their t-SNE figures."""
