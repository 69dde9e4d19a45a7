"""Building and running C on a simulated ATmega328P (gcc-avr, simavr) and Cortex-M3 (gcc-arm-none-eabi, QEMU)."""

import re
import subprocess
from itertools import pairwise
from pathlib import Path

SMALL = [
    "-std=gnu11",
    "-Os",
    "-ffunction-sections",
    "-fdata-sections",
    "-Wl,--gc-sections",
]  # as Arduino builds
AVR = ["avr-gcc", "-mmcu=atmega328p", *SMALL]
ARM = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-nostartfiles", *SMALL]

_AVR_MAIN = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <stdlib.h>
%s
static void put(char letter) { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = letter; }
static void say(long number)
{
    char text[12];
    put('=');
    for (char *letter = ltoa(number, text, 10); *letter; ++letter) put(*letter);
    put('\\n');
}
int main(void)
{
    UCSR0B = 1 << TXEN0;
    TCCR1B = 1; /* TCNT1 counts cycles. */
    %s
    cli();
    sleep_mode(); /* This ends the simulation. */
}
"""

_ARM_MAIN = """
#include <stdint.h>
%s
__attribute__((noinline)) void mark(void) { __asm__ volatile(""); }
void start(void)
{
    %s
    *(volatile uint32_t *)0xE000ED0C = 0x05FA0004; /* A reset ends the simulation. */
    for (;;) continue;
}
__attribute__((section(".vectors"), used)) void *const vectors[] = {(void *)0x20010000, (void *)start};
"""
_ARM_LAYOUT = (
    "SECTIONS { .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } .bss 0x20000000 : { *(.bss*) } }"
)


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout + done.stderr


def on_avr(folder: Path, sources: list[Path], head: str, body: str) -> list[int]:
    """Run `body` as the main program, and give the numbers that it passes to `say`."""
    main, program = folder / "main.c", folder / "main.elf"
    main.write_text(_AVR_MAIN % (head, body))
    output_of(*AVR, main, *sources, "-o", program)
    said = output_of("simavr", "-m", "atmega328p", "-f", 16_000_000, program)
    return [int(number) for number in re.findall(r"=(-?\d+)", said)]


def on_arm(folder: Path, sources: list[Path], head: str, body: str) -> list[int]:
    """Run `body`, and give the count of instructions from each call of `mark` to the next."""
    main, layout, program, log = (folder / name for name in ("main.c", "layout.ld", "main.elf", "trace.log"))
    main.write_text(_ARM_MAIN % (head, body))
    layout.write_text(_ARM_LAYOUT)
    output_of(*ARM, "-T", layout, "-e", "start", main, *sources, "-o", program)
    one_by_one = (
        ["-singlestep"]
        if "-singlestep" in output_of("qemu-system-arm", "-h")
        else ["-accel", "tcg,one-insn-per-tb=on"]
    )
    machine = ["-M", "lm3s6965evb", "-display", "none", "-nic", "none", "-no-reboot", *one_by_one]
    output_of("qemu-system-arm", *machine, "-d", "exec,nochain", "-D", log, "-kernel", program)
    marks = [place for place, line in enumerate(log.read_text().splitlines()) if line.endswith("] mark")]
    return [later - earlier for earlier, later in pairwise(marks)]


def flash_bytes(compiler: list[str], source: Path, function: str) -> int:
    """Of `function`, with its tables and each routine of the compiler's that it calls, but no start-up code."""
    program, start_up = source.with_suffix(".elf"), "-Wl,--defsym=__do_copy_data=0,--defsym=__do_clear_bss=0"
    output_of(*compiler, "-nostartfiles", start_up, f"-Wl,-e,{function}", source, "-o", program)
    text, data = output_of(compiler[0].replace("gcc", "size"), program).splitlines()[1].split()[:2]
    return int(text) + int(data)
