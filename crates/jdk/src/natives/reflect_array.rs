//! `java.lang.reflect.Array`.

use davit_classfile::descriptor::MAX_DIMENSIONS;
use davit_layout::BasicType;
use davit_layout::object::ELEMENTS_OFFSET;
use davit_loader::KlassRef;
use davit_runtime::{
    Handle, Mutator, Primitive, Result, Value, allocation, array_of, implicit, mirror, slow_paths, throw,
    throw_without_message, throwables, vm,
};

use crate::types::Typed;

natives! {
    "java/lang/reflect/Array" {
        "newArray(Ljava/lang/Class;I)Ljava/lang/Object;" => new_array,
        "multiNewArray(Ljava/lang/Class;[I)Ljava/lang/Object;" => new_multi_array,
        "getLength(Ljava/lang/Object;)I" =>
            |thread: &mut Mutator, array| element_type(thread, array).map(|_| thread.get(array).length() as i32),
        "get(Ljava/lang/Object;I)Ljava/lang/Object;" =>
            |thread: &mut Mutator<'s>, array, index| read(thread, array, index)?.boxed(thread),
        "getBoolean(Ljava/lang/Object;I)Z" => get_primitive::<bool>,
        "getByte(Ljava/lang/Object;I)B" => get_primitive::<i8>,
        "getChar(Ljava/lang/Object;I)C" => get_primitive::<u16>,
        "getShort(Ljava/lang/Object;I)S" => get_primitive::<i16>,
        "getInt(Ljava/lang/Object;I)I" => get_primitive::<i32>,
        "getLong(Ljava/lang/Object;I)J" => get_primitive::<i64>,
        "getFloat(Ljava/lang/Object;I)F" => get_primitive::<f32>,
        "getDouble(Ljava/lang/Object;I)D" => get_primitive::<f64>,
        "set(Ljava/lang/Object;ILjava/lang/Object;)V" => set,
        "setBoolean(Ljava/lang/Object;IZ)V" => set_primitive::<bool>,
        "setByte(Ljava/lang/Object;IB)V" => set_primitive::<i8>,
        "setChar(Ljava/lang/Object;IC)V" => set_primitive::<u16>,
        "setShort(Ljava/lang/Object;IS)V" => set_primitive::<i16>,
        "setInt(Ljava/lang/Object;II)V" => set_primitive::<i32>,
        "setLong(Ljava/lang/Object;IJ)V" => set_primitive::<i64>,
        "setFloat(Ljava/lang/Object;IF)V" => set_primitive::<f32>,
        "setDouble(Ljava/lang/Object;ID)V" => set_primitive::<f64>,
    }
}

fn array_type(thread: &mut Mutator, component: Handle) -> Result<KlassRef> {
    let component = thread.get(component);
    if let Some(klass) = mirror::klass(component) {
        return array_of(thread, klass);
    }
    let array = mirror::basic_type(component).map(|primitive| vm().classes.primitive_array(primitive));
    array.ok_or_else(|| throw_without_message(thread, throwables::ILLEGAL_ARGUMENT))
}

fn new_array<'s>(thread: &mut Mutator<'s>, component: Handle, length: i32) -> Result<Handle<'s>> {
    if length < 0 {
        return Err(implicit::negative_array_size(thread, length));
    }
    let klass = array_type(thread, component)?;
    allocation::new_array(thread, klass, length as usize)
}

fn new_multi_array<'s>(thread: &mut Mutator<'s>, component: Handle, lengths: Handle) -> Result<Handle<'s>> {
    if !(1..=MAX_DIMENSIONS).contains(&thread.get(lengths).length()) {
        return Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "Wrong number of dimensions"));
    }
    let (lengths, innermost) = (thread.get(lengths).elements::<i32>().to_vec(), array_type(thread, component)?);
    let klass = (1..lengths.len()).try_fold(innermost, |klass, _| array_of(thread, klass))?;
    slow_paths::new_multi_array(thread, klass, &lengths)
}

fn element_type(thread: &mut Mutator, array: Handle) -> Result<BasicType> {
    let element_type = thread.get(array).element_type();
    element_type.ok_or_else(|| throw(thread, throwables::ILLEGAL_ARGUMENT, "Argument is not an array"))
}

fn require_primitives(thread: &mut Mutator, array: Handle) -> Result<()> {
    if element_type(thread, array)? == BasicType::Reference {
        return Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "Argument is not an array of primitive type"));
    }
    Ok(())
}

/// The type and the offset of an element.
fn locate(thread: &mut Mutator, array: Handle, index: i32) -> Result<(BasicType, usize)> {
    let element_type = element_type(thread, array)?;
    match usize::try_from(index).ok().filter(|&index| index < thread.get(array).length()) {
        Some(index) => Ok((element_type, ELEMENTS_OFFSET as usize + index * element_type.size() as usize)),
        None => Err(throw_without_message(thread, throwables::ARRAY_INDEX_OUT_OF_BOUNDS)),
    }
}

fn read<'s>(thread: &mut Mutator<'s>, array: Handle, index: i32) -> Result<Typed<'s>> {
    let (element_type, offset) = locate(thread, array, index)?;
    // SAFETY: `locate` has checked the bounds.
    Ok(Typed(element_type, unsafe { Value::read(thread, thread.get(array), offset, element_type) }))
}

fn write_primitive<'s>(thread: &mut Mutator<'s>, array: Handle, index: i32, value: Typed<'s>) -> Result<()> {
    let (element_type, offset) = locate(thread, array, index)?;
    let value = value.widened(thread, element_type)?;
    // SAFETY: `locate` has checked the bounds, and the value is a primitive of the elements' type.
    unsafe { thread.get(array).write_slot(offset, element_type, value.to_slot()) };
    Ok(())
}

fn get_primitive<'s, T: Primitive>(thread: &mut Mutator<'s>, array: Handle, index: i32) -> Result<Value<'s>> {
    require_primitives(thread, array)?;
    read(thread, array, index)?.widened(thread, T::TYPE)
}

fn set_primitive<T: Primitive + Into<Value<'static>>>(
    thread: &mut Mutator,
    array: Handle,
    index: i32,
    value: T,
) -> Result<()> {
    require_primitives(thread, array)?;
    write_primitive(thread, array, index, Typed(T::TYPE, value.into()))
}

fn set(thread: &mut Mutator, array: Handle, index: i32, value: Option<Handle>) -> Result<()> {
    element_type(thread, array)?;
    let Some(component) = thread.get(array).klass().component else {
        // HotSpot refuses null before it looks at the index, and a wrong class after.
        if value.is_some() {
            locate(thread, array, index)?;
        }
        let value = Typed::unboxed(thread, value)?;
        return write_primitive(thread, array, index, value);
    };
    locate(thread, array, index)?;
    if thread.get_nullable(value).is_some_and(|value| !value.is_instance_of(component)) {
        return Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "array element type mismatch"));
    }
    thread.get(array).set_element(index as usize, thread.get_nullable(value));
    Ok(())
}
