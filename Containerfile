# docs/container.md explains how to build and run this.

# Any image with Python 3.11 or later, its venv module, a shell and CA certificates.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# Such as "postgresql,apprise".
ARG EXTRAS=""
COPY . /source
RUN python3 -m venv /opt/tidings \
    && /opt/tidings/bin/pip install --quiet --no-cache-dir --disable-pip-version-check \
        --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}" \
    && install -m 644 /source/packaging/container_health.py /opt/tidings/health.py

FROM ${BASE}
COPY --from=build /opt/tidings /opt/tidings
# A new named volume takes its owner and mode from this folder.
RUN echo 'tidings:x:8470:8470:Tidings:/data:/usr/sbin/nologin' >>/etc/passwd \
    && echo 'tidings:x:8470:' >>/etc/group \
    && install -d -o 8470 -g 8470 -m 700 /data
ENV PATH=/opt/tidings/bin:/usr/local/bin:/usr/bin:/bin \
    TIDINGS_SERVER__LISTEN=0.0.0.0:8470 \
    TIDINGS_SERVER__STATE_DIR=/data
# By number, so that a runtime can tell that it is not root.
USER 8470:8470
WORKDIR /data
VOLUME /data
EXPOSE 8470
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python3", "-I", "-S", "/opt/tidings/health.py"]
STOPSIGNAL SIGTERM
ENTRYPOINT ["tidings"]
CMD ["serve"]
