# Recovers the private key of N = 4524002533000259, E = 65537, and reads a message.
#     cd examples/rsa && muster job job.yaml
stages:
  - name: search
    source: rsa.c
    run: ./rsa search 4524002533000259 {} 9
    items: [1, 2, 3, 4, 5, 6, 7, 8, 9]
  - name: key
    source: rsa.c
    run: ./rsa key 4524002533000259 65537 2896191794696551 {}
    after: search
