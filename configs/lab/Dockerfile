# farm with the extra `lab`, for compose.yaml. Its context is the root of the clone.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends adb binutils gdb-multiarch openssh-client \
    && rm -rf /var/lib/apt/lists/*

COPY README.md constraints.txt pyproject.toml /source/
COPY dockerfiles /source/dockerfiles
COPY farm /source/farm
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[lab]'

ARG OWNER=1000
RUN useradd --uid "$OWNER" --non-unique --create-home farm
USER farm
WORKDIR /home/farm
ENTRYPOINT ["farm"]
