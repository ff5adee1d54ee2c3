"""A small taxonomy over the tiny encoder's topics, and texts that belong in it."""

from support.tiny import topic_texts

# Paths of three depths, so that a shallow leaf competes with deep ones.
LABELS = {
    "fruit": "things > food > fruit",
    "tools": "things > tools",
    "sport": "sport",
    "sky": "nature > sky",
}
PATHS = [label.split(" > ") for label in LABELS.values()]


def labelled_texts(per_topic=30, *, seed=0):
    texts, topics = topic_texts(per_topic, seed=seed)
    return texts, [LABELS[topic] for topic in topics]
