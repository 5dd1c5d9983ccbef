import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Writes a class whose methods have no branches (JVMS 4). No library for that is in all of the JDKs. */
final class ClassWriter {
  static final int ACONST_NULL = 1;
  static final int BIPUSH = 16;
  static final int LDC_W = 19;
  static final int ALOAD_1 = 43;
  static final int AALOAD = 50;
  static final int DUP = 89;
  static final int ARETURN = 176;
  static final int RETURN = 177;
  static final int GETSTATIC = 178;
  static final int PUTSTATIC = 179;
  static final int INVOKEVIRTUAL = 182;
  static final int INVOKESPECIAL = 183;
  static final int INVOKESTATIC = 184;
  static final int NEW = 187;
  static final int CHECKCAST = 192;

  private static final int UTF8 = 1;
  private static final int CLASS = 7;
  private static final int STRING = 8;
  private static final int FIELD_REF = 9;
  private static final int METHOD_REF = 10;
  private static final int NAME_AND_TYPE = 12;
  private static final char VERSION = 61;
  private static final char FINAL_SUPER = 0x30;
  private static final char MAX_STACK = 24;
  private static final char MAX_LOCALS = 2;

  private final ByteBuffer pool = ByteBuffer.allocate(8192);
  private final ByteBuffer fields = ByteBuffer.allocate(256);
  private final ByteBuffer methods = ByteBuffer.allocate(1024);
  private final ByteBuffer code = ByteBuffer.allocate(512);
  private char poolCount = 1;
  private char fieldCount;
  private char methodCount;
  private final String className;
  private final char thisClass;
  private final char superclass;
  private final char implemented;

  ClassWriter(String name, Class<?> implemented) {
    className = name;
    thisClass = entry(CLASS, text(name));
    superclass = entry(CLASS, text("java/lang/Object"));
    this.implemented = entry(CLASS, text(nameOf(implemented)));
  }

  static String nameOf(Class<?> type) {
    return type.getName().replace('.', '/');
  }

  private char text(String text) {
    pool.put((byte) UTF8).putChar((char) text.length()).put(text.getBytes(StandardCharsets.ISO_8859_1));
    return poolCount++;
  }

  private char entry(int tag, char... indices) {
    pool.put((byte) tag);
    for (char index : indices) {
      pool.putChar(index);
    }
    return poolCount++;
  }

  ClassWriter op(int opcode) {
    code.put((byte) opcode);
    return this;
  }

  private ClassWriter op(int opcode, char index) {
    code.put((byte) opcode).putChar(index);
    return this;
  }

  ClassWriter string(String value) {
    return op(LDC_W, entry(STRING, text(value)));
  }

  ClassWriter type(int opcode, Class<?> type) {
    return op(opcode, entry(CLASS, text(nameOf(type))));
  }

  ClassWriter member(int opcode, String holder, String name, String descriptor) {
    char holderIndex = holder.equals(className) ? thisClass : entry(CLASS, text(holder));
    char nameAndType = entry(NAME_AND_TYPE, text(name), text(descriptor));
    return op(opcode, entry(descriptor.startsWith("(") ? METHOD_REF : FIELD_REF, holderIndex, nameAndType));
  }

  void field(int access, String name, String descriptor) {
    fields.putChar((char) access).putChar(text(name)).putChar(text(descriptor)).putChar((char) 0);
    fieldCount++;
  }

  /** Makes a method of the instructions since the last one. */
  void endMethod(int access, String name, String descriptor) {
    methods.putChar((char) access).putChar(text(name)).putChar(text(descriptor)).putChar((char) 1);
    methods.putChar(text("Code")).putInt(12 + code.position()).putChar(MAX_STACK).putChar(MAX_LOCALS);
    methods.putInt(code.position()).put(code.flip()).putInt(0);
    code.clear();
    methodCount++;
  }

  byte[] toBytes() {
    ByteBuffer file = ByteBuffer.allocate(32 + pool.position() + fields.position() + methods.position());
    file.putInt(0xcafebabe).putChar((char) 0).putChar(VERSION).putChar(poolCount).put(pool.flip());
    file.putChar(FINAL_SUPER).putChar(thisClass).putChar(superclass).putChar((char) 1).putChar(implemented);
    file.putChar(fieldCount).put(fields.flip()).putChar(methodCount).put(methods.flip()).putChar((char) 0);
    return Arrays.copyOf(file.array(), file.position());
  }
}
