#include "workspace.h"

#include "host/clock.h"
#include "host/idle/owner_probe.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

static struct owner_probe owner_probe;

static struct sight look(void)
{
    return owner_probe_look(&owner_probe, owner_probe.looked_ms + 1000);
}

static int enter(void **state)
{
    owner_probe = (struct owner_probe){.root = "."};
    return workspace_enter(state);
}

static int leave(void **state)
{
    owner_probe_free(&owner_probe);
    return workspace_leave(state);
}

static void spin_in_grandchild(void)
{
    const pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            while (clock_read_us(CLOCK_PROCESS_CPUTIME_ID) < 300000) {
            }
        wait(NULL);
        _exit(0);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void others_use_leaves_out_ended_tasks_interrupts_and_theft(void **state)
{
    (void)state;
    workspace_write("proc/stat", "cpu  100 100 100 100 100 100 100 100\n");
    look();
    workspace_write("proc/stat", "cpu  200 150 150 900 900 900 900 900\n");
    assert_in_range(look().others_cores * 100, 190, 200);
    workspace_write("proc/stat", "cpu  300 150 150 900 900 900 900 900\n");
    spin_in_grandchild();
    assert_in_range(look().others_cores * 100, 40, 75);
}

static void a_bare_machine_is_idle(void **state)
{
    (void)state;
    look();
    const struct sight sight = look();
    assert_false(sight.battery || sight.desktop || sight.terminal);
    assert_true(sight.others_cores + sight.memory_used + sight.memory_stalled == 0);
}

static void a_terminal_counts_if_it_was_read_lately(void **state)
{
    (void)state;
    workspace_write("dev/pts/ptmx", "");
    workspace_write("dev/tty2", "");
    assert_true(look().terminal);
    owner_probe.ignored = OWNER_PROBE_TERMINAL;
    assert_false(look().terminal);
    owner_probe.ignored = 0;
    const struct timespec only_written[] = {{time(NULL) - 60, 0}, {0, UTIME_NOW}};
    assert_int_equal(utimensat(AT_FDCWD, "dev/tty2", only_written, 0), 0);
    assert_false(look().terminal);
}

static void a_terminal_that_a_task_made_is_ours(void **state)
{
    (void)state;
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    int ready[2] = {-1, -1};
    assert_true(master >= 0 && unlockpt(master) == 0 && pipe(ready) == 0);
    const char *name = ptsname(master);
    assert_true(file_make_directories("dev/pts", 0700) && symlink(name, "dev/pts/0") == 0);
    assert_true(look().terminal);
    const pid_t child = fork();
    if (child == 0) {
        close(master);
        setsid();
        const int terminal = open(name, O_RDWR);
        close(ready[1]);
        _exit(read(terminal, &(char){0}, 1) < 0);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    assert_false(look().terminal);
    close(master);
    close(ready[0]);
    waitpid(child, NULL, 0);
}

static void write_interrupts(int timer, int keyboard, int touchpad)
{
    char *text = alloc_format("      CPU0  CPU1\n"
                              "  0:   %d     0  IO-APIC   2-edge  timer\n"
                              "  1:    7    %d  IO-APIC   1-edge  i8042\n"
                              "140:   %d     0  intel-gpio   24  ELAN0001:00\n"
                              "ERR:    0\n",
                              timer, keyboard, touchpad);
    workspace_write("proc/interrupts", text);
    free(text);
}

static void built_in_keyboards_and_touchpads_count(void **state)
{
    (void)state;
    workspace_write("sys/bus/i2c/devices/i2c-ELAN0001:00/0018:04F3:1.1/input/input9/mouse0/dev",
                    "");
    write_interrupts(1, 1, 1);
    assert_false(look().desktop);
    write_interrupts(2, 1, 1);
    assert_false(look().desktop);
    write_interrupts(2, 2, 1);
    assert_true(look().desktop);
    write_interrupts(2, 2, 2);
    assert_true(look().desktop);
    assert_false(look().desktop);
}

static void a_usb_mouse_counts_and_a_power_supply_does_not(void **state)
{
    (void)state;
    workspace_write("usb/1-1/1-1:1.0/bInterfaceProtocol", "02\n");
    workspace_write("usb/1-2/1-2:1.0/bInterfaceProtocol", "00\n");
    assert_true(file_make_directories("sys/bus/usb/drivers/usbhid", 0700));
    assert_int_equal(
        symlink("../../../../../usb/1-1/1-1:1.0", "sys/bus/usb/drivers/usbhid/1-1:1.0") +
            symlink("../../../../../usb/1-2/1-2:1.0", "sys/bus/usb/drivers/usbhid/1-2:1.0"),
        0);
    look();
    workspace_write("usb/1-2/urbnum", "50\n");
    assert_false(look().desktop);
    workspace_write("usb/1-1/urbnum", "50\n");
    assert_true(look().desktop);
}

static void only_the_machine_s_own_battery_counts(void **state)
{
    (void)state;
    workspace_write("sys/class/power_supply/mouse/scope", "Device\n");
    workspace_write("sys/class/power_supply/mouse/status", "Discharging\n");
    workspace_write("sys/class/power_supply/BAT0/status", "Not charging\n");
    assert_false(look().battery);
    workspace_write("sys/class/power_supply/BAT0/status", "Discharging\n");
    assert_true(look().battery);
}

static void memory_has_a_level_and_a_pressure(void **state)
{
    (void)state;
    workspace_write("proc/meminfo", "MemTotal: 4000 kB\nMemFree: 1 kB\nMemAvailable: 1000 kB\n");
    workspace_write("proc/pressure/memory", "some avg10=0 total=5\nfull avg10=0 total=1000000\n");
    assert_true(look().memory_stalled == 0);
    workspace_write("proc/pressure/memory", "some avg10=0 total=9\nfull avg10=0 total=1250000\n");
    const struct sight sight = look();
    assert_true(sight.memory_used == 0.75 && sight.memory_stalled == 0.25);
}

#define OWNER_PROBE_TEST(test) cmocka_unit_test_setup_teardown(test, enter, leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        OWNER_PROBE_TEST(others_use_leaves_out_ended_tasks_interrupts_and_theft),
        OWNER_PROBE_TEST(a_bare_machine_is_idle),
        OWNER_PROBE_TEST(a_terminal_counts_if_it_was_read_lately),
        OWNER_PROBE_TEST(a_terminal_that_a_task_made_is_ours),
        OWNER_PROBE_TEST(built_in_keyboards_and_touchpads_count),
        OWNER_PROBE_TEST(a_usb_mouse_counts_and_a_power_supply_does_not),
        OWNER_PROBE_TEST(only_the_machine_s_own_battery_counts),
        OWNER_PROBE_TEST(memory_has_a_level_and_a_pressure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
