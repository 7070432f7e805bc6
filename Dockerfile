# Any base with glibc, Python 3.11 or later and CA certificates will do. The CEL library has no musl wheel.
ARG BASE=python:3.13-slim

FROM ${BASE} AS tools
ARG HELM=4
# Helm, Kustomize and cosign come from conda-forge, as the sandbox's programs do. The installer checks their checksums.
COPY scripts/fetch_tools.py /fetch_tools.py
RUN python -m venv /opt/fetch \
    && /opt/fetch/bin/pip install --no-cache-dir "py-rattler>=0.30,<0.31" \
    && /opt/fetch/bin/python /fetch_tools.py /opt/tools "kubernetes-helm ${HELM}.*" kustomize cosign

FROM ${BASE} AS build
COPY pyproject.toml README.md LICENSE /source/
COPY addonctl /source/addonctl
# The root is read-only, so what is not compiled here would be compiled again on each start.
RUN python -m venv /opt/addonctl \
    && /opt/addonctl/bin/pip install --no-cache-dir --compile /source \
    && /opt/addonctl/bin/pip uninstall --yes pip

FROM ${BASE}
# For sources in Git. A base that is not Debian's must bring both itself.
RUN { command -v git && command -v ssh; } \
    || { apt-get update && apt-get install --yes --no-install-recommends git openssh-client && rm -rf /var/lib/apt/lists/*; }
# ssh refuses to run as a user who has no name.
RUN echo 'addonctl:x:65532:65532::/tmp:/usr/sbin/nologin' >> /etc/passwd
# Official Python images ship their standard library without bytecode.
RUN python -m compileall -q -x '/(tests?|site-packages|lib2to3)/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=tools /opt/tools/bin/helm /opt/tools/bin/kustomize /opt/tools/bin/cosign /opt/addonctl/bin/
COPY --from=build /opt/addonctl /opt/addonctl
ENV PATH=/opt/addonctl/bin:${PATH} HOME=/tmp ADDONCTL_CACHE_DIR=/tmp/addonctl
# With glibc's defaults, freed responses and renders fragment the heap, and a busy controller's memory creeps up.
ENV MALLOC_ARENA_MAX=1 MALLOC_MMAP_THRESHOLD_=131072
USER 65532:65532
ENTRYPOINT ["addonctl"]
CMD ["run"]
