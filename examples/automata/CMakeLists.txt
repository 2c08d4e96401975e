muster_example(automata evolve.c)
muster_example_plugin(automata plugin.c evolve.c automaton.h)
