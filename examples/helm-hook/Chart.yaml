apiVersion: v2
name: shop
description: A migration that runs under a lock before each install and upgrade
version: 1.0.0
