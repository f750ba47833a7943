ARG NODE_IMAGE=node:20-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /opt/cloudctl
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
COPY --from=build /opt/cloudctl/package.json /opt/cloudctl/
COPY --from=build /opt/cloudctl/node_modules /opt/cloudctl/node_modules
COPY --from=build /opt/cloudctl/dist /opt/cloudctl/dist
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN ln -s /opt/cloudctl/dist/cli/main.js /usr/local/bin/cloudctl \
  && ln -s /opt/cloudctl/dist/cli/inventory-main.js /usr/local/bin/cloudctl-inventory \
  && install -d /etc/cloudctl \
  && install -d -o node -g node -m 700 /var/lib/cloudctl
ENV NODE_ENV=production CLOUDCTL_CONFIG_DIR=/etc/cloudctl CLOUDCTL_STATE_DIR=/var/lib/cloudctl
# The user "node", by number so that an orchestrator can see that it is not root.
USER 1000:1000
EXPOSE 8090
ENTRYPOINT ["cloudctl"]
CMD ["serve", "--host", "0.0.0.0", "--no-first-token"]
