"""Brings the shared head in line with a model that was trained as in the paper."""

from dataclasses import replace

import numpy as np

from contrasort.algorithms.linear_rule import LinearRule
from contrasort.algorithms.partition import kmeans
from contrasort.algorithms.smoothing import neighbour_graph
from contrasort.inference.cluster_answers import adapted, head_answers
from contrasort.inference.image_embedding import DistinctImages, embed_again
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.clustering import stages
from contrasort.trainers.clustering.head import install_prototypes, install_rule
from contrasort.trainers.clustering.state import FitState

_PROBE_IMAGES = 2000


def refit(state: FitState, *, seed: int) -> FitState:
    """Run k-means where centres answer. Where the cluster head does, only note where its clusters lie."""
    model, embeddings = state.model, state.sample_embeddings
    if model.config.assignment != "cluster_head":
        return stages.refit_by_kmeans(state, seed=seed)
    clusters = head_answers(model, embeddings)[0]
    install_prototypes(model, adapted(model, embeddings), clusters)
    if empty := model.config.num_clusters - len(np.unique(clusters)):
        state = state.with_warning(
            f"{empty} of {model.config.num_clusters} clusters are empty. Train for longer, or, if they have "
            "collapsed, use gentler augmentation or a larger entropy weight."
        )
    return replace(state, partition=replace(state.partition, clusters=clusters))


def refit_on_probe(model: ContrastiveClusteringModel, found: DistinctImages, *, seed: int) -> None:
    """Refit the centres on a sample during training, so that every checkpoint predicts."""
    if model.config.assignment == "cluster_head":
        return
    count = model.config.num_clusters
    chosen = np.random.default_rng(seed).permutation(len(found))[: max(_PROBE_IMAGES, 10 * count)]
    features = adapted(model, embed_again(model, found.only(chosen.tolist())))
    centroids = on_main_process(lambda: kmeans(features, count, seed=seed, starts=3).cluster_centers_)
    install_rule(
        model, LinearRule.nearest_centroid(centroids), features, None, neighbour_graph(features, count)
    )
