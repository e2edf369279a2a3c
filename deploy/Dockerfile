# From the repository's root: docker build --file deploy/Dockerfile --tag linkcast:0.1.0 .
FROM mambaorg/micromamba:2 AS build
USER root
WORKDIR /src
COPY scripts/create-env.sh scripts/
# Postgres is there for `linkcast demo` and `linkcast replay`, which start their own.
RUN scripts/create-env.sh /opt/linkcast postgresql=18
COPY . .
RUN /opt/linkcast/bin/python -m pip install --no-cache-dir --constraint requirements.lock .

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/linkcast linkcast
COPY --from=build /opt/linkcast /opt/linkcast
ENV PATH=/opt/linkcast/bin:$PATH \
    LINKCAST_HEALTH__HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/linkcast
EXPOSE 8780 8781
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8781/healthz')"]
ENTRYPOINT ["linkcast"]
CMD ["run"]
