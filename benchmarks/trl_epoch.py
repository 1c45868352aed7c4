"""One epoch of TRL's PRMTrainer. `benchmarks.training` runs this file in the peer's own environment."""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from datasets import Dataset
from transformers import AutoModelForTokenClassification, AutoTokenizer
from trl.experimental.prm import PRMConfig, PRMTrainer


def main(base: str, rows: str, sampling: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(base)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForTokenClassification.from_pretrained(base, num_labels=2, dtype=torch.float32)
    data = Dataset.from_list([json.loads(line) for line in Path(rows).read_text().splitlines()])
    on_gpu = torch.cuda.is_available()
    clock = time.perf_counter if on_gpu else time.process_time
    # Stepmark's time leaves out the move to the GPU too.
    model.to("cuda" if on_gpu else "cpu")
    # cuDNN's attention is slow on batches of varying shape, and Stepmark does without it too.
    torch.backends.cuda.enable_cudnn_sdp(False)
    with TemporaryDirectory() as folder:
        # Its defaults, but for three that would slow it down or cut solutions short.
        config = PRMConfig(
            folder,
            gradient_checkpointing=False,
            bf16=on_gpu,
            max_length=2048,
            num_train_epochs=1,
            train_sampling_strategy=sampling,
            use_cpu=not on_gpu,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        start = clock()
        PRMTrainer(model, config, processing_class=tokenizer, train_dataset=data).train()
        print(json.dumps({"seconds": clock() - start}))


if __name__ == "__main__":
    main(*sys.argv[1:])
