muster_example(matrix tile.c)
muster_example_plugin(matrix plugin.c tile.c numbers.h)
