muster_example(rsa rsa.c)
