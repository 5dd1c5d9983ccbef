package support;

import java.io.ByteArrayOutputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Writes a class file whose methods have no branches, and so need no stack maps. It works on every JDK. */
public final class ClassBuilder {
  public static final String OBJECT = "java/lang/Object";
  public static final int ACONST_NULL = 0x01, LDC = 0x13, ALOAD_0 = 0x2a, ARETURN = 0xb0, RETURN = 0xb1;
  public static final int GETSTATIC = 0xb2, INVOKEVIRTUAL = 0xb6, INVOKESPECIAL = 0xb7, INVOKESTATIC = 0xb8;
  public static final int INVOKEINTERFACE = 0xb9;

  private final Bytes pool = new Bytes(), header = new Bytes(), fields = new Bytes(), methods = new Bytes();
  private final Bytes attributes = new Bytes();
  private final Map<String, Integer> types = new HashMap<>();
  private final String superclass;
  private int version = 61, constants = 1, fieldCount, methodCount, attributeCount;

  public static final class Bytes extends ByteArrayOutputStream {
    Bytes shorts(int... values) {
      for (int value : values) {
        write(value >> 8);
        write(value);
      }
      return this;
    }

    public Bytes op(int opcode, int... operands) {
      write(opcode);
      return shorts(operands);
    }

    Bytes append(Bytes other) {
      writeBytes(other.toByteArray());
      return this;
    }
  }

  public ClassBuilder(int access, String name, String superclass, List<String> interfaces) {
    this.superclass = superclass;
    header.shorts(access, type(name), type(superclass), interfaces.size());
    interfaces.forEach(it -> header.shorts(type(it)));
  }

  public static Bytes code() {
    return new Bytes();
  }

  public ClassBuilder version(int major) {
    version = major;
    return this;
  }

  private int constant(int tag, int... indices) {
    pool.op(tag, indices);
    return constants++;
  }

  private int text(String ascii) {
    pool.op(1, ascii.length()).writeBytes(ascii.getBytes());
    return constants++;
  }

  public int type(String name) {
    return types.computeIfAbsent(name, it -> constant(7, text(it)));
  }

  public int string(String value) {
    return constant(8, text(value));
  }

  public int fieldRef(String owner, String name, String descriptor) {
    return constant(9, type(owner), constant(12, text(name), text(descriptor)));
  }

  public int methodRef(boolean ofInterface, String owner, String name, String descriptor) {
    return constant(ofInterface ? 11 : 10, type(owner), constant(12, text(name), text(descriptor)));
  }

  public int handle(int kind, int member) {
    pool.write(15);
    pool.op(kind, member);
    return constants++;
  }

  public ClassBuilder field(int access, String name, String descriptor) {
    fieldCount++;
    fields.shorts(access, text(name), text(descriptor), 0);
    return this;
  }

  /** An abstract or native method has null for its code. */
  public ClassBuilder method(int access, String name, String descriptor, Bytes code) {
    methodCount++;
    methods.shorts(access, text(name), text(descriptor), code == null ? 0 : 1);
    if (code != null) {
      methods.shorts(text("Code"), 0, 12 + code.size(), 4, 2, 0, code.size()).append(code).shorts(0, 0);
    }
    return this;
  }

  /** Adds a public constructor without parameters. */
  public ClassBuilder constructor() {
    int parent = methodRef(false, superclass, "<init>", "()V");
    return method(1, "<init>", "()V", code().op(ALOAD_0).op(INVOKESPECIAL, parent).op(RETURN));
  }

  /** Adds an attribute of the class, whose body is two-byte numbers. */
  public ClassBuilder attribute(String name, int... values) {
    attributeCount++;
    attributes.shorts(text(name), 0, 2 * values.length).shorts(values);
    return this;
  }

  public ClassBuilder nestHost(String name) {
    return attribute("NestHost", type(name));
  }

  public byte[] build() {
    Bytes file = new Bytes().shorts(0xcafe, 0xbabe, 0, version, constants).append(pool).append(header);
    file.shorts(fieldCount).append(fields).shorts(methodCount).append(methods);
    return file.shorts(attributeCount).append(attributes).toByteArray();
  }
}
