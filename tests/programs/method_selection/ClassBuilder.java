import java.io.*;
import java.util.*;

/** Writes a class file whose methods have no branches, and so need no stack maps. */
class ClassBuilder {
  private final Bytes pool = new Bytes(), header = new Bytes(), methods = new Bytes();
  private int constants = 1, methodCount;

  static class Bytes extends ByteArrayOutputStream {
    Bytes shorts(int... values) {
      for (int value : values) {
        write(value >> 8);
        write(value);
      }
      return this;
    }

    Bytes op(int opcode, int... operands) {
      write(opcode);
      return shorts(operands);
    }

    Bytes append(Bytes other) {
      writeBytes(other.toByteArray());
      return this;
    }
  }

  ClassBuilder(int access, String name, String superclass, List<String> interfaces) {
    header.shorts(access, type(name), type(superclass), interfaces.size());
    interfaces.forEach(it -> header.shorts(type(it)));
  }

  private int constant(int tag, int... indices) {
    pool.op(tag, indices);
    return constants++;
  }

  private int text(String ascii) {
    pool.op(1, ascii.length()).writeBytes(ascii.getBytes());
    return constants++;
  }

  int type(String name) {
    return constant(7, text(name));
  }

  int string(String value) {
    return constant(8, text(value));
  }

  int methodRef(boolean ofInterface, String owner, String name, String descriptor) {
    return constant(ofInterface ? 11 : 10, type(owner), constant(12, text(name), text(descriptor)));
  }

  int handle(int kind, int method) {
    pool.write(15);
    pool.op(kind, method);
    return constants++;
  }

  /** An abstract method has null for its code. */
  void method(int access, String name, String descriptor, Bytes code) {
    methodCount++;
    methods.shorts(access, text(name), text(descriptor), code == null ? 0 : 1);
    if (code != null) {
      methods.shorts(text("Code"), 0, 12 + code.size(), 4, 2, 0, code.size()).append(code).shorts(0, 0);
    }
  }

  byte[] build() {
    Bytes file = new Bytes().shorts(0xcafe, 0xbabe, 0, 61, constants).append(pool).append(header);
    return file.shorts(0, methodCount).append(methods).shorts(0).toByteArray();
  }
}
