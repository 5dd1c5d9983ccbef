/dev/fd/3: line 208: ./dv: No such file or directory
