# From the repository's root: docker build -f deploy/Dockerfile -t gentian-console .
FROM golang:1 AS kustomize
RUN CGO_ENABLED=0 go install sigs.k8s.io/kustomize/kustomize/v5@v5.8.1

FROM python:3.12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends git gnupg openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /tmp console \
    && install -d -o console /data
COPY --from=kustomize /go/bin/kustomize /usr/local/bin/kustomize
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --requirement /source/requirements.txt \
    && pip install --no-cache-dir --no-deps /source
# It writes only to /data and /tmp, so the rest can be mounted read-only.
ENV GENTIAN_DATA_DIR=/data GENTIAN_LOG_FORMAT=json
USER 10001
EXPOSE 8000
ENTRYPOINT ["tini", "--"]
CMD ["gentian-console", "serve", "--host", "0.0.0.0"]
