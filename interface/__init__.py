"""Sort texts and images into groups with contrastive learning."""
