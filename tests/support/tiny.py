"""A tiny text encoder and texts with evident topics, for tests that run offline."""

import random
import string

TOPICS = {
    "fruit": ["apple", "pear", "plum", "grape", "melon", "peach", "cherry", "mango"],
    "tools": ["hammer", "saw", "drill", "wrench", "chisel", "pliers", "clamp", "file"],
    "sport": ["tennis", "rugby", "golf", "hockey", "rowing", "boxing", "judo", "polo"],
    "sky": ["cloud", "rain", "snow", "wind", "storm", "fog", "frost", "hail"],
}
FILLERS = ["the", "a", "my", "and", "with", "about"]


def topic_texts(per_topic=30, *, seed=0):
    """Texts of three to six words from one topic each, and their topics."""
    rng = random.Random(seed)
    rows = [
        (" ".join([rng.choice(FILLERS), *rng.sample(words, rng.randint(3, 6))]), topic)
        for topic, words in TOPICS.items()
        for _ in range(per_topic)
    ]
    rng.shuffle(rows)
    return [text for text, _ in rows], [topic for _, topic in rows]


def save_text_encoder(folder, *, layers=2):
    """Save a random BERT that knows the topics' words, and spells out any other."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    characters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *TOPICS]
    tokens += [word for words in TOPICS.values() for word in words]
    tokens += [*characters, *(f"##{character}" for character in characters), *string.punctuation]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=4,
        intermediate_size=64,
        max_position_embeddings=64,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = BertModel(config)
        model.embeddings.word_embeddings.weight.data *= 5  # Words should outweigh positions.
    model.save_pretrained(folder)
    BertTokenizer(vocab=vocabulary, model_max_length=64).save_pretrained(folder)
    return str(folder)


def save_writer(folder, text_encoder, kind):
    """A tiny model whose generation settings allow it only to write "mango" and stop."""
    import torch
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel, T5Config, T5ForConditionalGeneration

    tokenizer = AutoTokenizer.from_pretrained(text_encoder)
    ids = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.sep_token_id, "pad_token_id": 0}
    torch.manual_seed(0)
    if kind == "seq2seq":
        sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
        model = T5ForConditionalGeneration(T5Config(decoder_start_token_id=0, **sizes, **ids))
    else:
        model = GPT2LMHeadModel(
            GPT2Config(n_embd=8, n_layer=1, n_head=2, n_positions=64, bos_token_id=2, **ids)
        )
    if kind == "chat":
        tokenizer.chat_template = "{{ messages[0].content }} answer "
    mango = tokenizer.convert_tokens_to_ids("mango")
    model.generation_config.sequence_bias = [[[mango], 50.0], [[mango, tokenizer.sep_token_id], 100.0]]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
