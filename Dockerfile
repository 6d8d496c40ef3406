# Any image with Python 3.11 or later will do.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/trimtab
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
# The Kubernetes client's asyncio twin is a third of all this, and is never imported.
RUN /opt/trimtab/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && /opt/trimtab/bin/pip uninstall --yes pip setuptools \
    && rm -rf /opt/trimtab/lib/python*/site-packages/kubernetes/aio \
    && /opt/trimtab/bin/trimtab manifests > /dev/null

FROM ${BASE}
COPY --from=build /opt/trimtab /opt/trimtab
ENV PATH=/opt/trimtab/bin:$PATH
USER 65532:65532
EXPOSE 8080 8082
ENTRYPOINT ["trimtab"]
CMD ["run"]
