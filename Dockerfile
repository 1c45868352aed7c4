FROM python:3.11-slim
RUN useradd --create-home stepmark && install -d -o stepmark /data
COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt /src
USER stepmark
ENV STEPMARK_HOME=/data HF_HOME=/data/huggingface
