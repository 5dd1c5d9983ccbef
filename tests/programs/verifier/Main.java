import static support.Assembly.*;
import static support.Checks.*;

import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Label;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** Malformed and ill-typed classes are each rejected with the right error class. */
public class Main {
  static final String OBJECT = "java/lang/Object";
  static final int STATIC = ACC_PUBLIC | ACC_STATIC;

  static class Loader extends ClassLoader {
    Object link(byte[] bytes) throws Exception {
      Class.forName(defineClass(null, bytes, 0, bytes.length).getName(), true, this);
      return "accepted";
    }
  }

  static byte[] build(
      int version, int access, String parent, Consumer<ClassWriter> members, String... interfaces) {
    ClassWriter w = new ClassWriter(0);
    w.visit(version, access, "T", null, parent, interfaces);
    members.accept(w);
    return w.toByteArray();
  }

  static void link(String label, byte[] bytes) {
    show(label, () -> new Loader().link(bytes));
  }

  static void members(String label, Consumer<ClassWriter> members) {
    link(label, build(V11, ACC_PUBLIC, OBJECT, members));
  }

  /** Checks straight-line code under both the stack-map and the type-inference verifier. */
  static void code(String label, String descriptor, Consumer<MethodVisitor> body) {
    for (int version : new int[] {V11, V1_5}) {
      link(label + ", version " + version,
          build(version, ACC_PUBLIC, OBJECT, w -> method(w, STATIC, "m", descriptor, body)));
    }
  }

  static void edit(String label, UnaryOperator<byte[]> change) {
    link(label,
        change.apply(build(V11, ACC_PUBLIC, OBJECT,
            w -> method(w, STATIC, "m", "()V", m -> ops(m, ICONST_5, ICONST_5, POP2, RETURN)))));
  }

  static byte[] set(byte[] bytes, int index, int value) {
    bytes[index] = (byte) value;
    return bytes;
  }

  public static void main(String[] args) {
    edit("well formed", b -> b);
    edit("bad magic", b -> set(b, 3, 0));
    edit("future version", b -> set(b, 7, 120));
    edit("ancient version", b -> set(b, 7, 44));
    edit("truncated", b -> Arrays.copyOf(b, b.length - 3));
    edit("trailing bytes", b -> Arrays.copyOf(b, b.length + 1));
    edit("empty file", b -> new byte[0]);
    edit("unknown constant tag", b -> set(b, 10, 2));
    edit("bad modified UTF-8", b -> patch(b, "Code", "Co\u00ffe"));
    edit("missing Code", b -> patch(b, "Code", "Coda"));
    edit("bad descriptor", b -> patch(b, "()V", "()Q"));
    edit("undefined opcode", b -> patch(b, "\b\bX", "\b\b\u00f0"));
    link("final superclass", build(V11, ACC_PUBLIC, "java/lang/String", w -> {}));
    link("interface as superclass", build(V11, ACC_PUBLIC, "java/lang/Runnable", w -> {}));
    link("class as interface", build(V11, ACC_PUBLIC, OBJECT, w -> {}, "java/lang/Number"));
    link("own superclass", build(V11, ACC_PUBLIC, "T", w -> {}));
    link("no superclass", build(V11, ACC_PUBLIC, null, w -> {}));
    link("abstract and final", build(V11, ACC_ABSTRACT | ACC_FINAL, OBJECT, w -> {}));
    link("inaccessible superclass", build(V11, ACC_PUBLIC, "java/util/stream/AbstractPipeline", w -> {}));
    members("duplicate field", w -> {
      w.visitField(0, "f", "I", null, null);
      w.visitField(0, "f", "I", null, null);
    });
    members("public and private", w -> w.visitField(ACC_PUBLIC | ACC_PRIVATE, "f", "I", null, null));
    members("mistyped constant", w -> w.visitField(ACC_STATIC, "f", "I", null, "s"));
    members("illegal method name", w -> method(w, ACC_NATIVE, "a.b", "()V", null));
    members("abstract with code", w -> method(w, ACC_ABSTRACT, "m", "()V", m -> ops(m, RETURN)));
    members("overrides final method", w -> method(w, ACC_PUBLIC, "notify", "()V", m -> ops(m, RETURN)));
    members("constructor without super", w -> method(w, 0, "<init>", "()V", m -> ops(m, RETURN)));
    code("well typed", "(I)J", m -> {
      m.visitVarInsn(ILOAD, 0);
      ops(m, I2L, LRETURN);
    });
    code("stack underflow", "()V", m -> ops(m, POP, RETURN));
    code("stack beyond max_stack", "()V", m -> ops(m, LCONST_0, DUP2, DUP2, DUP2, DUP, RETURN));
    code("falls off the end", "()V", m -> ops(m, NOP));
    code("int as reference", "()Ljava/lang/Object;", m -> ops(m, ICONST_1, ARETURN));
    code("float as int", "()I", m -> ops(m, FCONST_1, ICONST_1, IADD, IRETURN));
    code("half a long", "()V", m -> ops(m, LCONST_0, POP, POP, RETURN));
    code("missing return value", "()I", m -> ops(m, RETURN));
    code("monitor on int", "()V", m -> ops(m, ICONST_0, MONITORENTER, RETURN));
    code("unset local", "()I", m -> {
      m.visitVarInsn(ILOAD, 1);
      ops(m, IRETURN);
    });
    code("local beyond max_locals", "()V", m -> {
      ops(m, ICONST_0);
      m.visitVarInsn(ISTORE, 8);
      ops(m, RETURN);
    });
    code("wrong array type", "([F)I", m -> {
      m.visitVarInsn(ALOAD, 0);
      ops(m, ICONST_0, IALOAD, IRETURN);
    });
    code("throws a string", "()V", m -> {
      m.visitLdcInsn("s");
      ops(m, ATHROW);
    });
    code("returns a superclass", "(Ljava/lang/Number;)Ljava/lang/Long;", m -> {
      m.visitVarInsn(ALOAD, 0);
      ops(m, ARETURN);
    });
    code("any class fits an interface", "()Ljava/lang/Runnable;", m -> {
      m.visitLdcInsn("s");
      ops(m, ARETURN);
    });
    code("uninitialised object", "()Ljava/lang/Object;", m -> {
      m.visitTypeInsn(NEW, OBJECT);
      ops(m, ARETURN);
    });
    code("constructor of another class", "()V", m -> {
      m.visitTypeInsn(NEW, "T");
      m.visitMethodInsn(INVOKESPECIAL, OBJECT, "<init>", "()V", false);
      ops(m, RETURN);
    });
    code("wrong receiver", "()V", m -> {
      m.visitLdcInsn("s");
      m.visitMethodInsn(INVOKEVIRTUAL, "java/lang/Thread", "run", "()V", false);
      ops(m, RETURN);
    });
    code("branch without a frame", "()V", m -> {
      Label end = new Label();
      m.visitJumpInsn(GOTO, end);
      m.visitLabel(end);
      ops(m, RETURN);
    });
    code("stack grows in a loop", "()V", m -> {
      Label top = new Label();
      m.visitLabel(top);
      ops(m, ICONST_0);
      m.visitJumpInsn(GOTO, top);
    });
    members("frame lies about a local", w -> method(w, STATIC, "m", "(I)V", m -> {
      Label end = new Label();
      m.visitJumpInsn(GOTO, end);
      m.visitLabel(end);
      m.visitFrame(F_FULL, 1, new Object[] {OBJECT}, 0, null);
      ops(m, RETURN);
    }));
  }
}
