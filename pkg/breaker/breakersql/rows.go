package breakersql

import (
	"database/sql/driver"
	"io"
	"reflect"
)

// rows is a query's result. The query is timed until the driver returns it, and
// counted when it fails or is closed.
type rows struct {
	driver.Rows
	call call
	// read is whether a row, or the end of the rows, has come.
	read bool
}

func (r *rows) Next(dest []driver.Value) error {
	err := r.Rows.Next(dest)
	if err != nil || !r.read {
		r.note(err)
	}
	return err
}

func (r *rows) note(err error) {
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare io.EOF is the end of the rows
		r.call.end(err)
		return
	}
	r.read = true
	r.call.permit.Answered()
}

// Close leaves r to the connection's next query.
func (r *rows) Close() error {
	if r.Rows == nil {
		return nil
	}
	// database/sql closes the rows of a caller who is still busy with them when its
	// context ends. That is not the database's doing.
	left := r.call.ctx.Err() != nil
	defer r.call.failIfUnfinished()
	err := r.Rows.Close()
	if left {
		r.call.conn.spoiled = true
		r.call.end(nil)
	}
	r.call.end(err)
	*r = rows{}
	return err
}

func (r *rows) HasNextResultSet() bool {
	next, ok := r.Rows.(driver.RowsNextResultSet)
	return ok && next.HasNextResultSet()
}

func (r *rows) NextResultSet() error {
	next, ok := r.Rows.(driver.RowsNextResultSet)
	if !ok {
		return io.EOF
	}
	err := next.NextResultSet()
	r.note(err)
	return err
}

func (r *rows) ColumnTypeScanType(index int) reflect.Type {
	if next, ok := r.Rows.(driver.RowsColumnTypeScanType); ok {
		return next.ColumnTypeScanType(index)
	}
	return reflect.TypeFor[any]()
}

func (r *rows) ColumnTypeDatabaseTypeName(index int) string {
	if next, ok := r.Rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return next.ColumnTypeDatabaseTypeName(index)
	}
	return ""
}

func (r *rows) ColumnTypeLength(index int) (length int64, ok bool) {
	if next, ok := r.Rows.(driver.RowsColumnTypeLength); ok {
		return next.ColumnTypeLength(index)
	}
	return 0, false
}

func (r *rows) ColumnTypeNullable(index int) (nullable, ok bool) {
	if next, ok := r.Rows.(driver.RowsColumnTypeNullable); ok {
		return next.ColumnTypeNullable(index)
	}
	return false, false
}

func (r *rows) ColumnTypePrecisionScale(index int) (precision, scale int64, ok bool) {
	if next, ok := r.Rows.(driver.RowsColumnTypePrecisionScale); ok {
		return next.ColumnTypePrecisionScale(index)
	}
	return 0, 0, false
}
