"""Stores the PyTorch outputs that the parity tests compare with. It needs `pip install sentence-transformers`."""

from pathlib import Path

import numpy as np
import sentence_transformers
import torch
import transformers

from recjax.encoders import pretrained
from recjax.evaluation.judge import SENTIMENT_MODEL

TEXTS = ["The strap is sturdy, and it isn't expensive!", "Awful café."]
# The last is longer than any of the models reads.
SENTENCES = [*TEXTS, "", "  O quarto era limpo.\n", " ".join(f"String {n} broke." for n in range(150))]
ROBERTAS = ("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base")
OUTPUT = Path(__file__).parents[1] / "tests" / "encoders" / "pytorch_outputs.npz"


@torch.inference_mode()
def main() -> None:
    stored = {"texts": np.array(TEXTS), "sentences": np.array(SENTENCES)}
    for name in (pretrained.BERT, pretrained.ALBERT, pretrained.MINILM, *ROBERTAS):
        inputs = transformers.AutoTokenizer.from_pretrained(name)(TEXTS, padding=True, return_tensors="pt")
        model = transformers.AutoModel.from_pretrained(name, attn_implementation="eager").eval()
        output = model(**inputs, output_attentions=True, output_hidden_states=True)
        parts = {
            "ids": inputs["input_ids"],
            "mask": inputs["attention_mask"],
            "last_hidden_state": output.last_hidden_state,
            "hidden_states": torch.stack(output.hidden_states)[..., ::64],
            "attentions": torch.stack([output.attentions[0], output.attentions[-1]]),
        }
        stored |= {f"{name.split('/')[1]} {part}": tensor.numpy() for part, tensor in parts.items()}
    inputs = transformers.AutoTokenizer.from_pretrained(SENTIMENT_MODEL)(TEXTS, padding=True, return_tensors="pt")
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(SENTIMENT_MODEL).eval()
    stored["sentiment logits"] = classifier(inputs["input_ids"], inputs["attention_mask"]).logits.numpy()
    for name in (pretrained.MINILM, pretrained.MULTILINGUAL):
        stored[f"sentences by {name}"] = sentence_transformers.SentenceTransformer(name).encode(SENTENCES)
    np.savez_compressed(OUTPUT, **stored)


if __name__ == "__main__":
    main()
