# Serves MCP over HTTP on port 8080. Build it from the project's root:
#   docker build --file deploy/Dockerfile --tag perplexity-agent .

FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir uv==0.13.15 \
    && uv venv /opt/perplexity-agent \
    && uv pip install --no-cache --compile-bytecode --python /opt/perplexity-agent --constraints requirements.txt .

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home --home-dir /data --shell /usr/sbin/nologin perplexity-agent \
    && install --directory --owner 10001 --mode 0700 /data
COPY --from=build /opt/perplexity-agent /opt/perplexity-agent
# The tokens file is a path, not a secret.
# hadolint ignore=DL3064
ENV PATH=/opt/perplexity-agent/bin:$PATH \
    PERPLEXITY_HTTP_HOST=0.0.0.0 \
    PERPLEXITY_HTTP_PORT=8080 \
    PERPLEXITY_HTTP_TOKENS_FILE=/data/tokens.json \
    PERPLEXITY_STORE_PATH=/data/store.db
USER 10001
# The store holds the spending and the paid work. Without this volume, a new container starts with neither.
VOLUME /data
EXPOSE 8080
# http.client, unlike urllib, does not send this through HTTP_PROXY.
HEALTHCHECK --start-period=20s --timeout=5s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PERPLEXITY_HTTP_PORT'])); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["perplexity-agent"]
CMD ["--transport", "http"]
