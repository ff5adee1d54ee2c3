"""HGCLR (Wang et al., ACL 2022): a classifier whose encoder learns the taxonomy from positive samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .configuration_hgclr import HGCLRConfig
from .errors import InputError
from .answered_texts import AnsweredTexts
from .label_encoders import Dense, LabelEncoder
from .losses import gather_rows, nt_xent, supervised_contrast
from .modeling_text import TextModel, pad_rows
from .path_scoring import Answer, PathDecoder, PathHead, check_decoding_options
from .positive_samplers import TokenSelector, random_mask
from .prototype_store import BLANK_FLAGS, PrototypeStore
from .vector_head import VectorHead

_MAX_NAME_TOKENS = 32


@dataclass
class HGCLROutput(ModelOutput):
    """A call with labels fills `loss` and `loss_terms`; any other, `ceiling` and `embeddings`.

    Attributes:
        logits: (batch, k): the log-odds that a text belongs at or under each node of the taxonomy.
        ceiling: (batch,): each text's confidence cap, which falls with its distance from the training texts.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    ceiling: Tensor | None = None
    embeddings: Tensor | None = None


def shorten(input_ids: Tensor, attention_mask: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Cut right-padded rows to `limit` tokens as the tokenizer would: a cut row keeps its closing token."""
    if input_ids.is_floating_point():  # Users' own vectors.
        return input_ids, attention_mask
    last = attention_mask.long().sum(1, keepdim=True) - 1
    ids = input_ids[:, :limit]
    closing = (torch.arange(ids.shape[1], device=ids.device) == limit - 1) & (last >= limit)
    return torch.where(closing, input_ids.gather(1, last.clamp(min=0)), ids), attention_mask[:, :limit]


class HGCLRForHierarchicalClassification(TextModel):
    """Classifies texts into the taxonomy in its config. Inference runs only the encoder and one head.

    Attributes:
        classifier: The paper's head, if `config.head` is `nodes`.
        path_head: The head that is fitted on frozen features, if it is `paths`.
        vector_head: The head that `full` trains with, if it is `vectors`.
        label_encoder, selector, projector: Serve only the training of a head and the encoder.
        answered: The texts that a person has answered, if any. `predict` gives them those answers.
        fitted: Prototypes of the training texts, if a recipe has recorded them.
        name_ids: (k, name_length) tokens of each node's name, padded with -1.
    """

    config_class = HGCLRConfig
    name_ids: Tensor | None

    def __init__(self, config: HGCLRConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        self.dropout = nn.Dropout(config.dropout)
        self.build_heads()
        self.answered = AnsweredTexts(config.num_answers, config.answer_width) if config.num_answers else None
        self.fitted = (
            PrototypeStore(config.embedding_size, config.num_prototypes) if config.num_prototypes else None
        )
        self.post_init()

    def build_heads(self) -> None:
        """Replace all but the encoder and the word features with new modules: those that the config uses."""
        config, width = self.config, self.config.embedding_size
        self.path_head = PathHead(config) if config.head == "paths" else None
        self.classifier = Dense(width, len(config.taxonomy)) if config.head == "nodes" else None
        self.vector_head = VectorHead(config) if config.head == "vectors" else None
        self.label_encoder = self.selector = self.projector = None
        self.register_buffer("name_ids", None)
        word_width = self.encoder.get_input_embeddings().weight.shape[1]
        if config.head == "vectors" and config.positives == "hierarchy":
            self.selector = TokenSelector(config, word_width, width)
        if config.head == "nodes" and config.positives == "hierarchy":
            self.label_encoder = LabelEncoder(config, word_width)
            self.selector = TokenSelector(config, word_width, word_width)
            if config.name_embedding != "none":
                self.name_ids = torch.full((len(config.taxonomy), config.name_length), -1)
        if config.head == "nodes" and config.positives != "none" and config.contrastive_weight:
            drop = nn.Dropout(config.dropout)
            self.projector = nn.Sequential(drop, Dense(width, width), nn.ReLU(), drop, Dense(width, width))
        self.to(self.encoder.device).train(self.training)

    @classmethod
    def _fit_backbone(cls, encoder: Any, preprocessor: Any, values: dict[str, Any]) -> dict[str, Any]:
        """The release's numbers of heads, or the nearest below that divide the encoder's widths."""
        width = encoder.get_input_embeddings().weight.shape[1]
        sizes = (stage.get("size", width) for stage in values.get("after_pooling") or ())
        width = math.gcd(width, getattr(encoder.config, "hidden_size", width), *sizes)
        fitting = {
            name: max(heads for heads in range(1, most + 1) if width % heads == 0)
            for name, most in (("graph_heads", 12), ("selector_heads", 8))
        }
        return fitting | values

    @classmethod
    def from_parts(cls, name: str, encoder: PreTrainedModel, preprocessor: Any, **config_values: Any) -> Any:
        model = super().from_parts(name, encoder, preprocessor, **config_values)
        model.read_names()
        return model

    def read_names(self) -> None:
        """Store the tokens of each node's own name, if the label encoder reads them."""
        if self.name_ids is None:
            return
        rows = self.preprocessor(
            [path[-1] for path in self.config.taxonomy],
            add_special_tokens=self.config.name_embedding == "embedding_layer",
            truncation=True,
            max_length=min(_MAX_NAME_TOKENS, self.config.max_length),
        )["input_ids"]
        self.name_ids = pad_rows(rows, pad_id=-1)["input_ids"].to(self.device)
        self.config.name_length = self.name_ids.shape[1]

    @property
    def reach(self) -> int:
        """How many tokens of a text count. The word features may read further than the encoder."""
        return max(self.config.embedded_length, self.config.word_length if self.words is not None else 0)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> HGCLROutput:
        """Score every node. `labels`, (batch, k) and multi-hot with every ancestor, add the loss.

        For a head of `vectors` they may also be probabilities.
        """
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        if labels is not None and self.path_head is None:
            return self._losses(*shorten(input_ids, mask, self.config.max_length), labels.float())
        embeddings = self.embed(*shorten(input_ids, mask, self.config.embedded_length))
        logits = self.logits(embeddings, input_ids, mask)
        if labels is None:
            return HGCLROutput(logits=logits, ceiling=self.ceiling(embeddings), embeddings=embeddings)
        loss = self._bce(logits, labels.float())
        return HGCLROutput(loss=loss, logits=logits, loss_terms={"classification": loss})

    def logits(self, embeddings: Tensor, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The head alone, for texts that are already embedded."""
        if self.path_head is not None:
            return self.path_head(embeddings, self.words, *shorten(input_ids, attention_mask, self.reach))
        if self.vector_head is not None:
            return self.vector_head(embeddings)
        assert self.classifier is not None
        return self.classifier(self.dropout(embeddings).to(self.classifier.weight.dtype)).float()

    def ceiling(self, embeddings: Tensor) -> Tensor:
        """The most confidence that each text may have."""
        if self.fitted is None or self.config.edge is None:
            return torch.ones_like(embeddings[:, 0], dtype=torch.float32)
        return self.fitted.ceiling(embeddings, self.config)

    def prototype_store(self) -> PrototypeStore:
        if self.fitted is None:
            raise InputError(
                "This model has no prototypes to tell outliers by. Run `contrasort train` again."
            )
        return self.fitted

    def decode(
        self, logits: Tensor, ceiling: Tensor | None = None, *, top_k: int = 1, min_confidence: float = 0.0
    ) -> list[dict[str, Any]]:
        """Turn logits into `predict`'s answers. Without `ceiling`, an outlier may get a high confidence."""
        answers = PathDecoder(self.config)(logits, ceiling, top_k=top_k, min_confidence=min_confidence)
        return [answer.as_dict() for answer in answers]

    def predict(
        self,
        texts: Sequence[str],
        *,
        top_k: int = 1,
        min_confidence: float = 0.0,
        flag_outliers: bool = False,
    ) -> list[dict[str, Any]]:
        """For each text its `label`, such as `A > B | C`, its `confidence`, and `alternatives`.

        A text that a person has answered gets that answer. Its confidence is the share of copies that agree.

        Args:
            top_k: `alternatives` lists the `top_k - 1` next best paths, each a `label` and a `confidence`.
            min_confidence: An answer that is less sure backs off to the deepest ancestor that is sure
                enough. If none is, the label is empty, as it is for a blank text.
            flag_outliers: Add `similarity`, the cosine with the nearest prototype, and `outlier`.
        """
        check_decoding_options(top_k, min_confidence)
        texts, store = self.read_items(texts), self.prototype_store() if flag_outliers else None
        flags = [BLANK_FLAGS if flag_outliers else {}] * len(texts)
        present = [index for index, text in enumerate(texts) if text]
        rows = self.tokenize([texts[index] for index in present], max_length=self.reach)
        answers, decoder, was_training = (
            [Answer([], 0.0, [])] * len(texts),
            PathDecoder(self.config),
            self.training,
        )
        self.eval()
        try:
            with torch.no_grad():
                for indices, batch in self.batches(rows):
                    output = self(**batch)
                    found = decoder(output.logits, output.ceiling, top_k=top_k, min_confidence=min_confidence)
                    marks: list[dict[str, Any]] = [{}] * len(found)
                    if store is not None:
                        marks = store.flags(store.similarity(output.embeddings, self.config))
                    for index, answer, own in zip(indices, found, marks, strict=True):
                        answers[present[index]], flags[present[index]] = answer, own
        finally:
            self.train(was_training)
        answers = self.with_given_answers(texts, answers)
        return [answer.as_dict() | own for answer, own in zip(answers, flags, strict=True)]

    def with_given_answers(self, texts: Sequence[str], answers: Sequence[Answer]) -> list[Answer]:
        """The head's `answers` for cleaned `texts`, with a person's stored answers overriding them."""
        given, paths = {} if self.answered is None else self.answered.look_up(texts), self.config.taxonomy
        held = {
            row: Answer([tuple(paths[at]) for at in nodes], share, [])
            for row, (nodes, share) in given.items()
        }
        return [held.get(row, answer) for row, answer in enumerate(answers)]

    def label_vectors(self) -> Tensor:
        """The paper's Lambda: (k, width)."""
        if self.vector_head is not None:
            return self.vector_head.vectors()
        if self.label_encoder is None:
            raise InputError(
                "This model has no label encoder. It needs head='nodes' and positives='hierarchy'."
            )
        if self.name_ids is None:
            return self.label_encoder(None)
        present = (self.name_ids >= 0)[..., None]
        ids = self.name_ids.where(self.name_ids >= 0, self.pad_id)
        if self.config.name_embedding == "embedding_layer" and hasattr(self.encoder, "embeddings"):
            states = self.encoder.embeddings(input_ids=ids)
        else:
            states = self.encoder.get_input_embeddings()(ids)
        return self.label_encoder((states * present).sum(1) / present.sum(1).clamp(min=1))

    def token_mask(self, words: Tensor, labels: Tensor) -> Tensor:
        """The paper's m: (batch, tokens), 1 where a positive sample keeps the word embedding."""
        if self.selector is not None:
            selector, vectors = self.selector, self.label_vectors()
            return self.in_chunks(lambda some, targets: selector(some, targets, vectors), words, labels)
        if self.config.positives == "random":
            return random_mask(labels, words.shape[1], self.config)
        return words.new_ones(words.shape[:2])

    def _bce(self, logits: Tensor, labels: Tensor) -> Tensor:
        mean = F.binary_cross_entropy_with_logits(logits.float(), labels)
        return mean * labels.shape[1] if self.config.bce_reduction == "sum" else mean

    def _losses(self, input_ids: Tensor, mask: Tensor, labels: Tensor) -> HGCLROutput:
        config = self.config
        words = self.encoder.get_input_embeddings()(input_ids)
        places = torch.arange(mask.shape[1], device=mask.device)
        inner = (places > 0) & (places < mask.sum(1, keepdim=True) - 1)  # All but the special tokens.
        if self.training and config.token_dropout:
            mask = mask * ~(inner & (torch.rand_like(mask, dtype=torch.float32) < config.token_dropout))
        logged = {}
        if config.positives in ("none", "adversarial"):
            attacked = config.positives == "adversarial" and not words.requires_grad
            views = [self.embed(words.requires_grad_() if attacked else words, mask)]
        else:
            kept = self.token_mask(words, labels)
            logged["kept_share"] = (kept.detach() * mask).sum() / mask.sum()
            masks = [mask, mask]
            if self.vector_head is not None:  # Mask dropped tokens, or pooling would include their zeros.
                kept = kept.where(inner, 1)
                masks[1] = mask * kept.bool()
            both = torch.cat([words, words * kept[..., None].to(words.dtype)])
            views = list(self.embed(both, torch.cat(masks)).chunk(2))
        dropout = self.dropout if self.vector_head is None else nn.Identity()
        views = list(dropout(torch.cat(views)).chunk(len(views)))
        logits, classification = self._classified(views[0], labels)
        terms = {"classification": classification}
        if config.positives == "adversarial":
            if classification.requires_grad:  # Without gradients, as in evaluation, there is no attack.
                (slope,) = torch.autograd.grad(classification, words, retain_graph=True)
                words = words + config.adversarial_step * slope.sign()
            views.append(dropout(self.embed(words, mask)))
        if len(views) == 2:
            terms["positive_classification"] = self._classified(views[1], labels)[1]
        loss = torch.stack(list(terms.values())).sum()
        if (contrast := self._contrast(views, labels)) is not None:
            terms["contrastive"] = contrast
            loss = loss + config.contrastive_weight * contrast
        return HGCLROutput(loss=loss, logits=logits, loss_terms=terms | logged)

    def _classified(self, view: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The nodes' logits for one view of the texts, and their loss."""
        if (head := self.vector_head) is not None:
            scores = head.scores(view, head.vectors())
            return head.node_logits(scores), F.cross_entropy(scores, head.end_shares(labels))
        assert self.classifier is not None
        logits = self.classifier(view)
        return logits, self._bce(logits, labels)

    def _contrast(self, views: list[Tensor], labels: Tensor) -> Tensor | None:
        """The paper contrasts each text with its positive sample; `vectors` with all that share its label."""
        join = gather_rows if self.training else lambda rows: rows
        if (head := self.vector_head) is not None and self.config.contrastive_weight:
            rows = torch.cat([join(head.unit(view)) for view in views])
            shares = join(head.end_shares(labels)).repeat(len(views), 1)
            return supervised_contrast(rows, shares, temperature=self.config.temperature)
        if self.projector is None:
            return None
        return nt_xent(*(join(self.projector(view)) for view in views), temperature=self.config.temperature)
