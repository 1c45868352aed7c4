"""How many threads torch should use beside a busy site: `python -m benchmarks.threads`.

A job's process, at its low priority, runs a model of SmolLM2-135M's shape. Another process stands in for the
site, and works for a share of every 50 ms.
"""

import os
import subprocess
import sys

from benchmarks import argument_parser

SITE = """
import sys, time
busy = 0.05 * float(sys.argv[1])
while True:
    until = time.process_time() + busy
    while time.process_time() < until:
        pass
    time.sleep(0.05 - busy)
"""
JOB = """
import os, sys, time, torch
from transformers import LlamaConfig, LlamaModel
shape = dict(hidden_size=576, intermediate_size=1536, num_attention_heads=9, num_key_value_heads=3)
model = LlamaModel(LlamaConfig(**shape, num_hidden_layers=3, vocab_size=10)).requires_grad_(False)
tokens, seconds = torch.ones(3, 200, dtype=torch.long), float(sys.argv[2])
shares = (0, 0.5, 0.95)
model(tokens)
os.nice(10)
for share in shares:
    input(f"{share}\\n")
    speeds = []
    for threads in (1, os.cpu_count()):
        torch.set_num_threads(threads)
        start, done = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            done += model(tokens)[0].shape[:2].numel()
        speeds.append(f"{done / (time.perf_counter() - start):,.0f} with {threads}")
    print(f"{sys.argv[1]}, the site {share:.0%} busy. Tokens a second, by threads:", *speeds, file=sys.stderr)
"""


def main() -> None:
    tiny = argument_parser(__doc__).parse_args().tiny
    for policy in ("PASSIVE",) if tiny else ("", "PASSIVE"):
        environment = os.environ | ({"OMP_WAIT_POLICY": policy} if policy else {})
        command = [sys.executable, "-c", JOB, policy or "Default", "0.01" if tiny else "3"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": sys.stdout}
        with subprocess.Popen(command, env=environment, text=True, bufsize=1, **pipes) as job:
            share = job.stdout.readline()
            while share:
                with subprocess.Popen([sys.executable, "-c", SITE, share]) as site:
                    job.stdin.write("\n")
                    share = job.stdout.readline()
                    site.kill()
        if job.returncode:
            raise SystemExit("The job failed.")


if __name__ == "__main__":
    main()
