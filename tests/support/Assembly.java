package support;

import java.util.function.Consumer;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** Shorthands for the programs that make class files. */
public final class Assembly {
  private Assembly() {}

  /** Emits instructions that take no operands. */
  public static void ops(MethodVisitor m, int... opcodes) {
    for (int opcode : opcodes) {
      m.visitInsn(opcode);
    }
  }

  /** Adds a method; the limits matter only where the writer does not compute them. */
  public static void method(
      ClassWriter w, int access, String name, String descriptor, Consumer<MethodVisitor> body) {
    MethodVisitor m = w.visitMethod(access, name, descriptor, null, null);
    if (body != null) {
      m.visitCode();
      body.accept(m);
      m.visitMaxs(8, 8);
    }
    m.visitEnd();
  }
}
