FROM python:3.11-slim
# bubblewrap and Debian's Python are for the sandbox in docs/operators.md.
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap curl python3 \
    && rm -rf /var/lib/apt/lists/* && useradd --create-home stepmark && install -d -o stepmark /data

# The dependencies come first, so that this layer of some gigabytes is kept when only the code changes.
# TORCH is another build of torch, as in the Makefile.
ARG TORCH=""
COPY pyproject.toml constraints.txt /tmp/dependencies/
WORKDIR /tmp/dependencies
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt \
    && if [ -n "$TORCH" ]; then pip install --no-cache-dir uv \
        && uv pip install --system --no-cache --torch-backend "$TORCH" -c constraints.txt torch; fi \
    && pip install --no-cache-dir -c constraints.txt -r requirements.txt

COPY . /src
RUN pip install --no-cache-dir --no-deps /src && rm -rf /src
USER stepmark
WORKDIR /home/stepmark
ENV STEPMARK_HOME=/data HF_HOME=/data/huggingface
