#!/bin/sh
# Runs a command on two hosts, node0 (10.0.0.1) and node1, which are namespaces joined by a veth
# pair. Each has $NODE, and node1 was booted earlier. Start it with `unshare -Urnu`.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ "${NODE:-}" ]; then
  hostname "node$NODE"
  until ip link show "wire$NODE" >/dev/null 2>&1; do sleep 0.05; done
  ip address add "10.0.0.$((NODE + 1))/24" dev "wire$NODE"
  ip link set "wire$NODE" up
  ip link set lo up
  GLOO_SOCKET_IFNAME=wire$NODE exec "$@"
fi

ip link add first type veth peer name second
NODE=1 unshare --net --uts --time --monotonic 5000 --fork --kill-child sh "$0" "$@" &
other=$!
while [ "$(readlink /proc/$other/ns/net)" = "$(readlink /proc/self/ns/net)" ]; do sleep 0.05; done
ip link set second netns $other name wire1
ip link set first name wire0
NODE=0 sh "$0" "$@" || { kill $other; exit 1; }
wait $other
