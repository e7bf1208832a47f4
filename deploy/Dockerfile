# From the repository's root: docker build -f deploy/Dockerfile -t threadbot .
FROM python:3.13-slim AS build
WORKDIR /src
COPY requirements/run.txt requirements/
RUN python -m venv /opt/threadbot \
 && /opt/threadbot/bin/pip install --no-cache-dir --no-deps --require-hashes -r requirements/run.txt
COPY . .
RUN /opt/threadbot/bin/pip install --no-cache-dir --no-deps --no-build-isolation .

FROM python:3.13-slim
# Add here the programs that sandboxed commands should have.
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --home-dir /data --shell /usr/sbin/nologin threadbot \
 && install -d -o threadbot -m 700 /data
COPY --from=build /opt/threadbot /opt/threadbot
ENV PATH=/opt/threadbot/bin:$PATH DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
ENTRYPOINT ["threadbot"]
CMD ["serve"]
