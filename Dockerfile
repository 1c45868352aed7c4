FROM python:3.11-slim
RUN apt-get update && apt-get install -y --no-install-recommends curl && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home stepmark && install -d -o stepmark /data
COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt /src && rm -rf /src
USER stepmark
WORKDIR /home/stepmark
ENV STEPMARK_HOME=/data HF_HOME=/data/huggingface
