"""What the writer of the committed models and their tests must do alike."""

import pytest
import torch

EXPORT = "r\x12\n\nmodel_type\x12\x04sccl"  # An ONNX file of nothing but our metadata.


def answers_of(model, items, folder):
    """What `predict` gives, and the first items' logits, which show changes that a sure answer hides."""
    if model.main_input_name == "pixel_values":
        items = [folder / "images" / name for name in items]
        inputs = {"pixel_values": torch.stack([model.preprocess(item) for item in items[:3]])}
    else:
        inputs = model.preprocessor(items[:3], padding=True, return_tensors="pt")
    options = {"top_k": 2} if model.config.model_type == "hgclr" else {}
    logits = model(**inputs).logits
    # A classifier's log-odds near certainty are mostly rounding error.
    logits = logits.clamp(max=5) if options else logits
    return {"predictions": model.predict(items, **options), "logits": logits.tolist()}


def roughly(answers):
    """For comparing answers: names and ids exactly, and confidences as far as rounding allows."""
    if isinstance(answers, dict):
        return {name: roughly(value) for name, value in answers.items()}
    if isinstance(answers, list):
        return [roughly(value) for value in answers]
    return pytest.approx(answers, abs=1.5e-3, rel=1e-4) if isinstance(answers, float) else answers


def train_briefly(model, folder, checkpoint=None):
    """Four steps on one fixed batch, without dropout, and so alike on every machine. Returns the losses."""
    from contrasort import ContrastiveArguments, ContrastiveTrainer

    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    rows = [{"input_ids": ids} for ids in (torch.arange(8 * 3 * 5) * 7 % 40 + 5).reshape(8, 3, 5)]
    arguments = ContrastiveArguments(
        output_dir=str(folder),
        max_steps=4,
        save_steps=2,
        logging_steps=1,
        learning_rate=0.02,
        per_device_train_batch_size=len(rows),
        use_cpu=True,
    )
    trainer = ContrastiveTrainer(model, arguments, train_dataset=rows, quiet=True)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    return [row["loss"] for row in trainer.history]
