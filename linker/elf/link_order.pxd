from formats cimport memory
from linker.core cimport flags
from linker.core.tables cimport Link
from linker.elf cimport headers, kinds, section_rules
