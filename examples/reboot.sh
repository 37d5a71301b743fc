#!/bin/sh
# Reboots this node if it needs that, one node at a time. Run it every few minutes, never twice at once.
#
# Run it as root, from a systemd timer. Each node needs dlock, kubectl and a kubeconfig whose account has the role
# dlock-user and may drain nodes. All the kubeconfigs must name the same namespace. Set NODE if the node's name is not
# its host name. Do not give the lock a maxHold, which would end the hold of a node that is still down.
#
# If a drain fails, the node stays cordoned and keeps the lock, and the next run tries again. To call that reboot off,
# remove /run/reboot-required and run `dlock break node-reboot --reason TEXT`. To pause all reboots, freeze the lock.
# If a node returns after `dlock break --now`, uncordon it yourself.
set -eu
node=${NODE:-$(hostname)}
claim=reboot-$node
boot=$(cat /proc/sys/kernel/random/boot_id)

# The claim's note tells whether the node has booted since it asked for the lock.
found=$(kubectl get "lockclaim/$claim" --ignore-not-found -o jsonpath='{.status.phase} {.spec.note}')
case $found in
"Held boot $boot") ;;
"Held boot "* | "Revoked boot "*)
  # Until the kubelet reports this boot, Ready may be left over from the last one.
  state=$(kubectl get "node/$node" -o jsonpath='{.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}')
  [ "$state" = "$boot True" ] || exit 0
  kubectl uncordon "$node"
  exec dlock release "$claim"
  ;;
esac

[ -e /run/reboot-required ] || exit 0
dlock acquire node-reboot --name "$claim" --ttl never --holder "$node" --note "boot $boot"
kubectl drain "$node" --ignore-daemonsets --delete-emptydir-data --timeout 30m
systemctl reboot
