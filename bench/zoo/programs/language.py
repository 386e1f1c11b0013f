"""Models of text and speech, from transformers, and an LSTM."""

from typing import Any

import torch
from bench.zoo.programs.training import Training, descend, size, skewed, transformer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

WORDS = size(32_000, 512)
WIDTH = size(1024, 64)


def decoder(family: str, layers: int, **options: Any) -> Any:
    return transformer(
        family,
        "ForCausalLM",
        vocab_size=WORDS,
        hidden_size=WIDTH,
        intermediate_size=3 * WIDTH,
        num_hidden_layers=size(layers, 1),
        num_attention_heads=8,
        num_key_value_heads=4,
        use_cache=False,
        **options,
    )


def predict_tokens(model: Any, batch: int, length: int, bfloat16: bool = True) -> Training:
    tokens = skewed(WORDS, size(batch, 2), size(length, 16))
    return descend(model, lambda: model(tokens, labels=tokens).loss, bfloat16=bfloat16)


def llama() -> Training:
    return predict_tokens(decoder("Llama", 4), 4, 2048)


def qwen3_lora() -> Training:
    """Adapters on frozen bfloat16 weights, with activation checkpointing."""
    from peft import LoraConfig, get_peft_model

    model = decoder("Qwen3", 4).bfloat16()
    model.gradient_checkpointing_enable()
    model.enable_input_require_grads()
    adapters = LoraConfig(r=16, lora_dropout=0.05, target_modules="all-linear", task_type="CAUSAL_LM")
    return predict_tokens(get_peft_model(model, adapters), 8, 1024, bfloat16=False)


def mixtral() -> Training:
    """The weights themselves are bfloat16."""
    return predict_tokens(decoder("Mixtral", 2).bfloat16(), 8, 1024, bfloat16=False)


def bert() -> Training:
    """Classifies padded sentences, in float32."""
    model = transformer("Bert", "ForSequenceClassification", vocab_size=WORDS, num_hidden_layers=size(4, 1))
    batch, length = size(12, 2), size(512, 16)
    tokens, labels = skewed(WORDS, batch, length), torch.randint(2, (batch,))
    mask = (torch.arange(length) < torch.randint(length // 2, length, (batch, 1))).long()
    return descend(model, lambda: model(tokens * mask, attention_mask=mask, labels=labels).loss)


def whisper() -> Training:
    layers, frames = size(4, 1), size(1500, 16)
    model = transformer(
        "Whisper",
        "ForConditionalGeneration",
        encoder_layers=layers,
        decoder_layers=layers,
        max_source_positions=frames,
    )
    spectra = torch.randn(size(16, 2), 80, 2 * frames)
    labels = skewed(50_000, len(spectra), size(128, 4))
    return descend(model, lambda: model(spectra, labels=labels).loss, bfloat16=True)


def wav2vec2_ctc() -> Training:
    model = transformer("Wav2Vec2", "ForCTC", num_hidden_layers=size(4, 1), ctc_loss_reduction="mean")
    model.freeze_feature_encoder()
    sound = torch.randn(size(8, 2), 16_000 * size(8, 1))
    labels = torch.randint(1, 32, (len(sound), size(100, 8)))
    return descend(model, lambda: model(sound, labels=labels).loss)


def lstm() -> Training:
    words = size(10_000, 512)
    model = nn.ModuleList(
        [nn.Embedding(words, WIDTH), nn.LSTM(WIDTH, WIDTH, 2, dropout=0.3), nn.Linear(WIDTH, words)]
    )
    embed, recur, decode = model
    tokens = skewed(words, size(70, 4) + 1, size(128, 2))

    def loss() -> Tensor:
        states, _ = recur(embed(tokens[:-1]))
        return cross_entropy(decode(states).flatten(0, 1), tokens[1:].flatten())

    return descend(model, loss)
