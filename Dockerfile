ARG BASE_IMAGE=docker.io/library/node:24-slim
ARG BUILD_IMAGE=${BASE_IMAGE}

# The bundle is plain JavaScript, so one build serves every architecture.
# `npm run release` replaces this stage by the /build/dist that it has built.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/build.js scripts/
COPY src src
RUN npm run build

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title=hostdrift org.opencontainers.image.licenses=Apache-2.0
COPY LICENSE /app/
COPY --from=build /build/dist /app
# A number, so that the kubelet can tell that it is not root.
USER 1000:1000
EXPOSE 9743 9744
# Each of Node's threads would keep a malloc arena of its own: 40 MB more in a storm.
ENV MALLOC_ARENA_MAX=1
# glibc would raise this as it goes, and then keep the room that each copy of a large state has taken: over 10 MB.
ENV MALLOC_MMAP_THRESHOLD_=524288
# V8 sizes its heap by the machine, and would let garbage take more than all that hostdrift keeps.
# On so small a heap, waking other threads to collect it costs more than they save.
# Optimising undici's WebAssembly parser would take about 10 MB that are never given back.
ENTRYPOINT ["node", "--max-semi-space-size=8", "--max-old-space-size=384", "--heap-growing-percent=20", "--no-parallel-scavenge", "--liftoff-only", "/app/hostdrift.cjs"]
CMD ["serve"]
