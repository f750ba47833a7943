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
# Playbooks need all of these. Tini reaps the shared SSH connections that outlive Ansible.
RUN apt-get update \
  && apt-get install -y --no-install-recommends \
    ansible ansible-mitogen ca-certificates openssh-client sshpass tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/cloudctl/package.json /opt/cloudctl/
COPY --from=build /opt/cloudctl/node_modules /opt/cloudctl/node_modules
COPY --from=build /opt/cloudctl/dist /opt/cloudctl/dist
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN ln -s /opt/cloudctl/dist/cli/main.js /usr/local/bin/cloudctl \
  && ln -s /opt/cloudctl/dist/cli/inventory-main.js /usr/local/bin/cloudctl-inventory \
  && install -d /etc/cloudctl \
  && install -d -o node -g node -m 700 /var/lib/cloudctl
ENV NODE_ENV=production CLOUDCTL_CONFIG_DIR=/etc/cloudctl CLOUDCTL_STATE_DIR=/var/lib/cloudctl
# Ansible needs a UTF-8 locale. Under a read-only root, mount something writable at /tmp and at HOME.
ENV LANG=C.UTF-8 HOME=/home/node
# The user "node", by number so that an orchestrator can see that it is not root.
USER 1000:1000
EXPOSE 8090
ENTRYPOINT ["tini", "-s", "--", "cloudctl"]
CMD ["serve", "--host", "0.0.0.0", "--no-first-token"]
