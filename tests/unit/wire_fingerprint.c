#include "unit.h"

#include "wire/fingerprint.h"
#include "wire/flow.h"
#include "wire/proto.h"

#include <string.h>

/* A task with one of everything, and the memory to which it points. */
struct sample {
    Wire__Job job;
    Wire__Syntax syntax;
    Wire__Task task;
    Wire__TaskSpec spec;
    Wire__Flow flow;
    Wire__Input inputs[2], *input_list[2];
    Wire__Output value;
    Wire__File files[3], *file_list[3];
    Wire__Blob blobs[3];
    uint8_t hashes[3][FINGERPRINT_BYTES];
    char *words[2], *outputs[1], *variables[1], *declared[1];
};

static void fill(struct sample *it)
{
    static char *const names[] = {"a", "b", "base"};
    *it = (struct sample){.job = WIRE__JOB__INIT,
                          .syntax = WIRE__SYNTAX__INIT,
                          .task = WIRE__TASK__INIT,
                          .spec = WIRE__TASK_SPEC__INIT,
                          .flow = WIRE__FLOW__INIT,
                          .inputs = {WIRE__INPUT__INIT, WIRE__INPUT__INIT},
                          .input_list = {&it->inputs[0], &it->inputs[1]},
                          .value = WIRE__OUTPUT__INIT,
                          .words = {"cat", "a b"},
                          .outputs = {"out"},
                          .variables = {"A=1"},
                          .declared = {"B=1"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        it->hashes[i][0] = (uint8_t)i;
        it->blobs[i] = (Wire__Blob)WIRE__BLOB__INIT;
        it->blobs[i].hash = (ProtobufCBinaryData){FINGERPRINT_BYTES, it->hashes[i]};
        it->files[i] = (Wire__File)WIRE__FILE__INIT;
        it->files[i].name = names[i];
        it->files[i].blob = &it->blobs[i];
        it->files[i].mode = 0644;
        it->file_list[i] = &it->files[i];
    }
    it->job.syntax = &it->syntax;
    it->job.basefiles = &it->file_list[2];
    it->job.declared_variables = it->declared;
    it->task.spec = &it->spec;
    it->task.files = it->file_list;
    it->spec.flow = &it->flow;
    it->spec.command = it->words;
    it->flow.inputs = it->input_list;
    it->flow.outputs = it->outputs;
    it->flow.variables = it->variables;
    it->inputs[0].files = &it->file_list[1];
    it->inputs[1].value = &it->value;
    it->value.data = (ProtobufCBinaryData){1, (uint8_t *)"x"};
    it->inputs[0].task = it->inputs[1].task = 1;
    it->job.n_basefiles = it->job.n_declared_variables = it->task.n_files = 1;
    it->flow.n_outputs = it->flow.n_variables = it->inputs[0].n_files = 1;
    it->spec.n_command = it->flow.n_inputs = 2;
}

static bool are_alike(const struct sample *one, const struct sample *other)
{
    const struct fingerprint first = fingerprint_of(&one->job, &one->task),
                             second = fingerprint_of(&other->job, &other->task);
    return memcmp(&first, &second, sizeof first) == 0;
}

#define AFTER(change) (fill(&it), (change), are_alike(&it, &original))

static void whatever_decides_the_result_counts(void **state)
{
    (void)state;
    struct sample it, original;
    fill(&original);
    assert_false(AFTER(it.words[1] = "a"));
    assert_false(AFTER((it.words[0] = "cat a", it.words[1] = "b")));
    assert_false(AFTER(it.outputs[0] = "other"));
    assert_false(AFTER(it.variables[0] = "A=2"));
    assert_false(AFTER(it.declared[0] = "B=2"));
    assert_false(AFTER(it.job.setup = "true"));
    assert_false(AFTER(it.job.function = true));
    assert_false(AFTER(it.value.data.data = (uint8_t *)"y"));
    assert_false(AFTER(it.task.input_data = it.value.data));
    assert_false(AFTER(it.task.input_blob = &it.blobs[0]));
    for (size_t i = 0; i < COUNT_OF(it.files); i++) {
        assert_false(AFTER(it.hashes[i][FINGERPRINT_BYTES - 1] = 1));
        assert_false(AFTER(it.files[i].name = "c"));
        assert_false(AFTER(it.files[i].mode = 0755));
    }
}

static void where_it_runs_and_where_its_files_come_from_do_not(void **state)
{
    (void)state;
    struct sample it, original;
    fill(&original);
    assert_true(AFTER((it.task.id = it.task.seq = 9, it.task.attempt = it.spec.tries = 2)));
    assert_true(AFTER((it.job.directory = "/elsewhere", it.job.token = 5)));
    assert_true(AFTER((it.files[0].mode = 0600, it.blobs[1].origin = 7)));
    assert_true(AFTER((it.file_list[0] = &it.files[1], it.file_list[1] = &it.files[0])));
    assert_true(AFTER((it.task.n_files = 2, it.inputs[0].n_files = 0)));
    assert_true(AFTER(it.flow.reuse = WIRE__FLOW__REUSE__FORCED));
}

static void a_number_counts_only_if_the_template_may_use_it(void **state)
{
    (void)state;
    struct sample samples[2];
    char *template[] = {"echo {}"};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        fill(&samples[i]);
        samples[i].spec.n_command = 0;
        samples[i].job.command = template;
        samples[i].job.n_command = 1;
        samples[i].task.seq = i;
    }
    assert_true(are_alike(&samples[0], &samples[1]));
    template[0] = "echo {#}";
    assert_false(are_alike(&samples[0], &samples[1]));
    template[0] = "echo {}";
    samples[1].task.args = samples[1].value.data;
    assert_false(are_alike(&samples[0], &samples[1]));
}

static void a_name_stays_within_the_directory(void **state)
{
    (void)state;
    static const char *const good[] = {"a", "a/b", ".a", "...", "a/..b", "a b/\n"};
    static const char *const bad[] = {"", ".", "..", "/a", "a/", "a//b", "./a", "a/../b", "a/."};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_true(flow_is_name(good[i]));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(flow_is_name(bad[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_decides_the_result_counts),
        cmocka_unit_test(where_it_runs_and_where_its_files_come_from_do_not),
        cmocka_unit_test(a_number_counts_only_if_the_template_may_use_it),
        cmocka_unit_test(a_name_stays_within_the_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
