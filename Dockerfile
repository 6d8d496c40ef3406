# Any image with Python 3.11 or later will do.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/trimtab
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN /opt/trimtab/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && /opt/trimtab/bin/pip uninstall --yes pip

FROM ${BASE}
COPY --from=build /opt/trimtab /opt/trimtab
ENV PATH=/opt/trimtab/bin:$PATH
USER 65532:65532
EXPOSE 8080 8082
ENTRYPOINT ["trimtab"]
CMD ["run"]
